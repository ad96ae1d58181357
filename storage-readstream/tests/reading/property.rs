//! Under random conditions, a stream and its per-block twin both deliver exactly what a model of
//! their source says, stay within their budget and leak nothing.
//!
//! A failure prints its seed. `SEED=n` runs that case alone, and `SEEDS=n` runs the first `n`.

use std::sync::Mutex;
use std::{env, panic};

use fastrand::Rng;
use storage_page::{PAGE_SIZE, PageError};
use storage_readstream::{
    BlockNumber, BlockReader, BlockSource, Caching, Error, Next, Pin, PoolFile, ReadMode,
    ResourceOwner, Strategy, StreamSettings,
};

use crate::disk::Fault;
use crate::rig::{Io, Rig, assert_holds};

under_each_method!(and direct: a_stream_returns_exactly_its_sources_sequence);

const SOURCE_FAULT: PageError = PageError::Content("the source failed");

/// One answer of the source.
#[derive(Clone, Copy, Debug)]
enum Step {
    Block(u32),
    Pause,
    Fail,
}

/// One thing that the consumer sees, pauses apart.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Event {
    /// A block, and as its data the position of its step.
    Block(u32, usize),
    Unreadable,
    SourceFailed,
    End,
}

/// What the consumer does between resets: move the source to `position`, and take `events`.
#[derive(Clone, Copy, Debug)]
struct Leg {
    position: usize,
    events: usize,
}

struct Script<'a> {
    file: &'a PoolFile,
    steps: &'a [Step],
    position: usize,
    may_be_asked: bool,
}

impl BlockSource for Script<'_> {
    type Data = usize;

    fn next_block(&mut self) -> Result<Next<usize>, Error> {
        assert!(self.may_be_asked, "the source was asked after it stopped");
        let position = self.position;
        let step = self.steps.get(position);
        self.position += 1;
        self.may_be_asked = matches!(step, Some(Step::Block(_)));
        match step {
            Some(&Step::Block(block)) => Ok(Next::Block(BlockNumber(block), position)),
            Some(Step::Pause) => Ok(Next::Pause),
            Some(Step::Fail) => Err(self.file.damage(BlockNumber(0), SOURCE_FAULT)),
            None => Ok(Next::End),
        }
    }
}

#[derive(Debug)]
struct Case {
    blocks: u32,
    corrupt: Vec<u32>,
    steps: Vec<Step>,
    legs: Vec<Leg>,
    /// Decides everything that must make no difference to the events.
    conditions_seed: u64,
}

fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

fn random_strategy(random: &mut Rng) -> Strategy {
    pick(random, &[Strategy::Normal, Strategy::BulkRead])
}

fn random_settings(random: &mut Rng) -> StreamSettings {
    let mut settings = StreamSettings::default();
    settings.combine_limit = pick(random, &[1, 2, 3, 16, 128]);
    settings.concurrency = pick(random, &[0, 1, 2, 16, 1000]);
    settings.distance_min = pick(random, &[0, 1, 1, 2, 3, 256]);
    settings.strategy = random_strategy(random);
    settings.full = random.bool();
    settings.sequential = random.bool();
    settings.batching = random.bool();
    settings
}

impl Case {
    fn new(seed: u64) -> Self {
        let mut random = Rng::with_seed(seed);
        let blocks = random.u32(1..100);
        let mut steps = Vec::new();
        for _ in 0..random.usize(1..40) {
            // Runs may reach a little past the end of the relation.
            let first = random.u32(..blocks);
            let run = (first..(first + random.u32(1..40)).min(blocks + 2)).map(Step::Block);
            match random.u32(0..40) {
                0 => steps.push(Step::Fail),
                1..5 => steps.push(Step::Pause),
                5..8 => steps.extend(run.rev()),
                8..11 => steps.extend(run.map(|_| Step::Block(first))),
                11..14 => steps.extend(run.step_by(2)),
                14..22 => steps.push(Step::Block(first)),
                _ => steps.extend(run),
            }
        }
        let mut legs: Vec<_> = (0..random.usize(0..5))
            .map(|_| Leg {
                position: random.usize(..steps.len()),
                events: random.usize(..80),
            })
            .collect();
        let whole = Leg {
            position: 0,
            events: steps.len() + 2,
        };
        legs.insert(random.usize(..=legs.len()), whole);
        Self {
            blocks,
            corrupt: (0..blocks).filter(|_| random.u32(..60) == 0).collect(),
            steps,
            legs,
            conditions_seed: random.u64(..),
        }
    }

    fn is_readable(&self, block: u32) -> bool {
        block < self.blocks && !self.corrupt.contains(&block)
    }

    /// The model: what a leg must see, worked out without a reader.
    fn expected(&self, leg: Leg) -> Vec<Event> {
        let mut events = Vec::new();
        for (position, &step) in self.steps.iter().enumerate().skip(leg.position) {
            match step {
                Step::Block(block) if self.is_readable(block) => {
                    events.push(Event::Block(block, position));
                }
                Step::Block(_) => events.push(Event::Unreadable),
                Step::Pause => {}
                Step::Fail => {
                    events.push(Event::SourceFailed);
                    break;
                }
            }
        }
        events.resize(leg.events, Event::End);
        events
    }

    /// A pool of random shape and contents, over a disk that shortens and interrupts reads.
    fn rig(&self, io: Io, random: &mut Rng) -> Rig {
        let rig = Rig::with_settings(io, self.blocks, |settings| {
            settings.pages = pick(random, &[16, 17, 32, 100, 1000]);
            settings.storage.segment_blocks = pick(random, &[7, 32, 1000]).try_into().unwrap();
            settings.storage.open_files_max = pick(random, &[1, 64]);
            settings.io.workers = random.usize(1..4).try_into().unwrap();
        });
        for &block in &self.corrupt {
            rig.corrupt(block);
        }
        let cached_percent = pick(random, &[0, 10, 50, 90, 100]);
        let is_cached =
            |&block: &u32| self.is_readable(block) && random.u32(..100) < cached_percent;
        rig.warm((0..self.blocks).filter(is_cached));

        let unit = match io.caching {
            Caching::Direct => PAGE_SIZE / 2,
            _ => pick(random, &[17, PAGE_SIZE]),
        };
        let rarity = pick(random, &[4, 20, u32::MAX]);
        let faults = Mutex::new(random.fork());
        rig.disk.inject(move |_| {
            let mut random = faults.lock().unwrap();
            match random.u32(..rarity) {
                0 => Some(Fault::Short(unit * random.usize(1..4))),
                1 => Some(Fault::Error(pick(
                    &mut random,
                    &[libc::EINTR, libc::EAGAIN],
                ))),
                _ => None,
            }
        });
        rig
    }

    /// Plays every leg through one reader, and returns what each saw.
    fn play(&self, io: Io, mode: ReadMode) -> Vec<Vec<Event>> {
        let mut random = Rng::with_seed(self.conditions_seed);
        let rig = self.rig(io, &mut random);
        let pages = rig.pool.settings().pages;
        let budget = pick(&mut random, &[0, 1, 2, 5, pages / 4, pages / 2]);
        let owner = ResourceOwner::with_budget(&rig.pool, "property", budget);
        let script = Script {
            file: &rig.file,
            steps: &self.steps,
            position: 0,
            may_be_asked: false,
        };
        let settings = random_settings(&mut random);
        let mut consumer = Consumer {
            reader: BlockReader::new(mode, &owner, &rig.file, script, settings),
            held: Vec::new(),
            held_max: pick(&mut random, &[0, 1, 3, pages / 2 - 2]),
            random,
        };

        let mut seen = Vec::new();
        for (number, leg) in self.legs.iter().enumerate() {
            // The first leg keeps the distances that the settings ask for.
            if number > 0 {
                consumer.reader.reset();
                assert_eq!(owner.pins_held(), consumer.held.len());
            }
            let script = consumer.reader.source_mut();
            (script.position, script.may_be_asked) = (leg.position, true);
            let next_event = |_| {
                consumer.meddle(self, &rig, &owner);
                let event = consumer.next_event();
                assert!(owner.pins_held() <= budget.max(consumer.held.len()));
                event
            };
            seen.push((0..leg.events).map(next_event).collect());
        }
        drop(consumer);
        rig.close(owner);
        seen
    }
}

struct Consumer<'a> {
    reader: BlockReader<'a, Script<'a>>,
    held: Vec<Pin<'a>>,
    held_max: usize,
    random: Rng,
}

impl Consumer<'_> {
    fn next_event(&mut self) -> Event {
        match self.reader.next_block() {
            Ok(Some((pin, position))) => {
                let block = pin.block().0;
                assert_holds(&pin, block);
                self.held.push(pin);
                Event::Block(block, position)
            }
            Ok(None) if self.reader.is_paused() => {
                self.resume();
                self.next_event()
            }
            Ok(None) => Event::End,
            Err(Error::Damaged(damage)) if damage.page_error == SOURCE_FAULT => Event::SourceFailed,
            Err(error @ Error::PoolExhausted { .. }) => panic!("{error}"),
            Err(_) => Event::Unreadable,
        }
    }

    fn resume(&mut self) {
        if self.reader.is_paused() {
            self.reader.source_mut().may_be_asked = true;
        }
        self.reader.resume();
    }

    /// Does something between two blocks that must not change what comes next.
    fn meddle(&mut self, case: &Case, rig: &Rig, owner: &ResourceOwner) {
        while self.held.len() > self.held_max {
            let pin = self.held.swap_remove(self.random.usize(..self.held.len()));
            assert_holds(&pin, pin.block().0);
        }
        match self.random.u32(..40) {
            0 => self.held.clear(),
            1 => self.reader.set_strategy(random_strategy(&mut self.random)),
            2..5 => self.resume(),
            5..8 => {
                let block = self.random.u32(..case.blocks);
                assert_eq!(rig.read(owner, block).is_ok(), case.is_readable(block));
            }
            _ => {}
        }
    }
}

fn a_stream_returns_exactly_its_sources_sequence(io: Io) {
    let variable = |name| env::var(name).ok().map(|value| value.parse().unwrap());
    let count = match io.caching {
        Caching::Direct => 30,
        _ => 300,
    };
    let seeds = match variable("SEED") {
        Some(seed) => seed..seed + 1,
        None => 0..variable("SEEDS").unwrap_or(count),
    };
    for seed in seeds {
        let outcome = panic::catch_unwind(|| {
            let case = Case::new(seed);
            let expected: Vec<_> = case.legs.iter().map(|&leg| case.expected(leg)).collect();
            assert_eq!(case.play(io, ReadMode::Stream), expected, "the stream");
            assert_eq!(case.play(io, ReadMode::Block), expected, "the twin");
        });
        assert!(outcome.is_ok(), "replay with SEED={seed}");
    }
}
