//! A tree of losers, which says which of several sorted runs has the least entry.
//!
//! The runs are the leaves. Each node above them keeps the loser of the match between its two halves,
//! and the overall winner is kept apart. When the winner moves on to its next entry, it meets exactly the
//! losers on its way to the root. Nodes hold prefixes, so only a tie has to look at the runs.

#[derive(Clone, Copy, Default)]
struct Player {
    prefix: u64,
    run: usize,
}

pub(super) struct Tournament {
    /// Node `n` has the children `2n` and `2n + 1`. The root is 1, and the leaves follow the last node.
    losers: Vec<Player>,
    winner: Player,
}

impl Tournament {
    /// Plays all matches among one or more runs. `wins_tie` says whether one run precedes another.
    pub fn new(prefixes: &[u64], wins_tie: impl Fn(usize, usize) -> bool) -> Self {
        let leaves = (prefixes.iter().enumerate()).map(|(run, &prefix)| Player { prefix, run });
        let mut losers: Vec<Player> = vec![Player::default(); prefixes.len()];
        let mut winners: Vec<Player> = losers.iter().copied().chain(leaves).collect();
        for node in (1..losers.len()).rev() {
            (winners[node], losers[node]) =
                play(winners[2 * node], winners[2 * node + 1], &wins_tie);
        }
        Self {
            losers,
            winner: winners[1],
        }
    }

    /// The run with the least entry.
    #[inline]
    pub fn winner(&self) -> usize {
        self.winner.run
    }

    /// Finds the next winner, now that the last one has moved on to `prefix`.
    #[inline]
    pub fn replay(&mut self, prefix: u64, wins_tie: impl Fn(usize, usize) -> bool) {
        let run: usize = self.winner.run;
        let mut winner: Player = Player { prefix, run };
        let mut node: usize = (self.losers.len() + run) / 2;
        while node > 0 {
            (winner, self.losers[node]) = play(winner, self.losers[node], &wins_tie);
            node /= 2;
        }
        self.winner = winner;
    }
}

/// The winner and the loser.
#[inline]
fn play(left: Player, right: Player, wins_tie: impl Fn(usize, usize) -> bool) -> (Player, Player) {
    if left.prefix == right.prefix {
        return match wins_tie(left.run, right.run) {
            true => (left, right),
            false => (right, left),
        };
    }
    // A branch would be mispredicted half the time, and even `select_unpredictable` compiles to one here.
    let players: [Player; 2] = [left, right];
    let winner: usize = usize::from(right.prefix < left.prefix);
    (players[winner], players[1 - winner])
}
