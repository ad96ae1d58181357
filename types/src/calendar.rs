//! The Gregorian calendar, extended backwards without limit, as days since 2000-01-01.
//!
//! The arithmetic starts each year in March. That puts the leap day last, and makes the months'
//! lengths repeat as 31, 30, 31, 30, 31: every five months take 153 days.

/// Days in the 400 years after which the calendar repeats.
const DAYS_PER_CYCLE: i64 = 146_097;
/// Days from 2000-01-01 to 2000-03-01, where a cycle begins.
const CYCLE_START: i64 = 60;

/// A day by its year, month and day of the month. Year 0 is 1 BC.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct CalendarDay {
    pub(crate) year: i64,
    pub(crate) month: u32,
    pub(crate) day: u32,
}

impl CalendarDay {
    #[inline]
    pub(crate) fn from_days(days: i64) -> Self {
        let cycle = (days - CYCLE_START).div_euclid(DAYS_PER_CYCLE);
        let day_of_cycle = (days - CYCLE_START).rem_euclid(DAYS_PER_CYCLE) as u32;

        // Counted in quarter days, centuries and years have a constant length.
        let quarters = 4 * day_of_cycle + 3;
        let (century, day_of_century) = (quarters / 146_097, quarters % 146_097 / 4);
        let quarters = 4 * day_of_century + 3;
        let (year_of_century, day_of_year) = (quarters / 1461, quarters % 1461 / 4);

        let months_from_march = (5 * day_of_year + 2) / 153;
        let year_of_cycle = 100 * century + year_of_century + u32::from(months_from_march >= 10);
        Self {
            year: 2000 + 400 * cycle + i64::from(year_of_cycle),
            month: (months_from_march + 2) % 12 + 1,
            day: day_of_year - days_before_month(months_from_march) + 1,
        }
    }

    /// Returns `None` for a day that does not exist, such as the 30th of February.
    pub(crate) fn to_days(self) -> Option<i64> {
        let years = self.year - 2000 - i64::from(self.month < 3);
        let leap_days = years.div_euclid(4) - years.div_euclid(100) + years.div_euclid(400);
        let day_of_year = i64::from(days_before_month((self.month + 9) % 12) + self.day) - 1;
        let days = CYCLE_START + 365 * years + leap_days + day_of_year;
        (Self::from_days(days) == self).then_some(days)
    }
}

fn days_before_month(months_from_march: u32) -> u32 {
    (153 * months_from_march + 2) / 5
}
