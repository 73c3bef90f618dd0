//! Decides, while a program runs, whether to move it from the CPU to a CUDA card.
//!
//! Every program starts on the CPU, where its batches are timed. The card is tried once the CPU
//! has proved slower than the link, and has worked so long that setting up the card adds at most a
//! tenth. If the card then turns out slower, or fails, the program returns to the CPU for good.
//!
//! wgpu is never chosen: its transfers cost more than the CPU's search, its arithmetic may round
//! differently, and its driver may be software.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use binfuse_plan::program::{Op, Program};

use super::{Device, gpu};

pub(super) const CARD: Device = Device::Cuda(0);

/// With fewer edges, the CPU's index stays in cache and beats the link.
pub(super) const LEAST_EDGES: usize = 1 << 17;

/// Below this, a launch costs more than its rows.
const LEAST_BATCH_ROWS: usize = 1 << 16;

/// Set-up may take one part in this many of the time that the CPU has worked.
const SET_UP_SHARE: u32 = 10;

// These bound what was measured on an H200 with 16 cores. See `docs/gpu.md`.
const START_UP: Duration = Duration::from_millis(1000);
const COMPILING: Duration = Duration::from_millis(200);
const NANOSECONDS_PER_TABLE_BYTE: f64 = 0.2;
/// What each of 16 threads waits for a byte of a row to cross the link.
const LINK_NANOSECONDS_PER_BYTE: f64 = 0.2;
/// What a host may spend on merging batches and splitting results, which is not timed here.
const MERGING_NANOSECONDS_PER_BYTE: f64 = 0.25;

/// A device's pace is taken over this many rows. The card's first such stretch does not count,
/// since its threads are still pinning memory.
const STRETCH_ROWS: usize = 1 << 22;

/// So that two stretches on a slower card cost little.
pub(super) const LEAST_CPU_ROWS: usize = 16 * STRETCH_ROWS;

/// Starting a card and compiling serve the whole process, so all programs save up for them.
static SAVINGS: Mutex<Savings> = Mutex::new(Savings::NONE);

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The time that may be spent on setting up.
#[derive(Debug)]
struct Savings {
    /// The time during which any thread was at work.
    worked: Duration,
    until: Option<Instant>,
    spent: Duration,
}

impl Savings {
    const NONE: Self = Self {
        worked: Duration::ZERO,
        until: None,
        spent: Duration::ZERO,
    };

    fn add(&mut self, Batch { start, end, .. }: Batch) {
        self.worked += end.saturating_duration_since(self.until.unwrap_or(start).max(start));
        self.until = self.until.max(Some(end));
    }

    fn cover(&self, cost: Duration) -> bool {
        self.worked / SET_UP_SHARE >= self.spent + cost
    }
}

#[derive(Clone, Copy)]
struct Batch {
    rows: usize,
    start: Instant,
    end: Instant,
}

/// How fast a device has been for each thread.
#[derive(Debug, Default)]
struct Pace {
    rows: usize,
    stretch: (usize, Duration),
    /// Over the latest whole stretch.
    nanoseconds_per_row: f64,
}

impl Pace {
    /// Whether the batch ended a stretch.
    fn add(&mut self, batch: Batch) -> bool {
        self.rows += batch.rows;
        let (rows, time) = &mut self.stretch;
        (*rows, *time) = (*rows + batch.rows, *time + (batch.end - batch.start));
        let is_whole = *rows >= STRETCH_ROWS;
        if is_whole {
            self.nanoseconds_per_row = time.as_nanos() as f64 / *rows as f64;
            self.stretch = Default::default();
        }
        is_whole
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Stage {
    OnCpu,
    /// The next large batch sets up the card.
    Invited,
    /// One thread is doing so, and the others stay on the CPU.
    SettingUp,
    OnCard,
    BackOnCpu,
}

#[derive(Debug)]
struct State {
    stage: Stage,
    cpu: Pace,
    card: Pace,
    /// The program's own, which pay for sending its tables.
    savings: Savings,
    table_time: Duration,
    row_bytes: f64,
}

impl State {
    /// Whether a card that takes this many nanoseconds a row is faster than the CPU.
    fn would_gain(&self, on_card: f64) -> bool {
        on_card + self.row_bytes * MERGING_NANOSECONDS_PER_BYTE < self.cpu.nanoseconds_per_row
    }

    /// Whether this batch goes to the card.
    fn takes(&mut self, rows: usize) -> bool {
        let goes = rows >= LEAST_BATCH_ROWS && matches!(self.stage, Stage::Invited | Stage::OnCard);
        if goes && self.stage == Stage::Invited {
            self.stage = Stage::SettingUp;
        }
        goes
    }

    /// `set_up` tells what the card would cost before its first row, if there is one.
    fn ran_on_cpu(&mut self, batch: Batch, shared: &mut Savings, set_up: fn() -> Option<Duration>) {
        shared.add(batch);
        self.savings.add(batch);
        if self.cpu.add(batch)
            && self.stage == Stage::OnCpu
            && self.cpu.rows >= LEAST_CPU_ROWS
            && self.would_gain(self.row_bytes * LINK_NANOSECONDS_PER_BYTE)
            && self.savings.cover(self.table_time)
            && set_up().is_some_and(|cost| shared.cover(cost))
        {
            self.stage = Stage::Invited;
        }
    }

    fn ran_on_card(&mut self, batch: Batch, has_succeeded: bool, shared: &mut Savings) {
        let is_faster = if self.stage == Stage::SettingUp {
            shared.spent += (batch.end - batch.start).saturating_sub(self.table_time);
            true
        } else {
            !self.card.add(batch)
                || self.card.rows < 2 * STRETCH_ROWS
                || self.would_gain(self.card.nanoseconds_per_row)
        };
        self.stage = match has_succeeded && is_faster && self.stage != Stage::BackOnCpu {
            true => Stage::OnCard,
            false => Stage::BackOnCpu,
        };
    }
}

/// The choice for one program, which all its threads share.
pub(crate) struct Trial(Mutex<State>);

impl Trial {
    /// `None` if the program has no search that a card could win.
    pub(super) fn new(program: &Program) -> Option<Self> {
        let (mut row_bits, mut table_bytes, mut most_edges) = (0, 0, 0);
        for step in &program.steps {
            match step.op {
                Op::Load(column) => row_bits += program.columns[column].storage.bits(),
                Op::Search { table, .. } | Op::Gather { table, .. } => {
                    let column = &program.tables[table].column;
                    table_bytes += column.bytes.len();
                    if let Op::Search { .. } = step.op {
                        most_edges = most_edges.max(column.len);
                    }
                }
                _ => {}
            }
        }
        row_bits += (program.outputs.iter().map(|output| output.storage.bits())).sum::<usize>();
        (most_edges >= LEAST_EDGES).then(|| Self(Mutex::new(State::new(row_bits / 8, table_bytes))))
    }

    /// The outputs of a batch and, once the card has been invited, whether it still is.
    pub(super) fn run<T>(
        &self,
        rows: usize,
        on_cpu: impl FnOnce() -> T,
        on_card: impl FnOnce() -> Option<T>,
    ) -> (T, Option<bool>) {
        let since = |start| Batch {
            rows,
            start,
            end: Instant::now(),
        };
        let goes_to_card = lock(&self.0).takes(rows);
        let from_card = goes_to_card.then(|| {
            let (start, outputs) = (Instant::now(), on_card());
            let batch = since(start);
            lock(&self.0).ran_on_card(batch, outputs.is_some(), &mut lock(&SAVINGS));
            outputs
        });
        let outputs = from_card.flatten().unwrap_or_else(|| {
            let (start, outputs) = (Instant::now(), on_cpu());
            let batch = since(start);
            lock(&self.0).ran_on_cpu(batch, &mut lock(&SAVINGS), set_up_time);
            outputs
        });
        let stage = lock(&self.0).stage;
        let is_invited = (stage != Stage::OnCpu).then_some(stage != Stage::BackOnCpu);
        (outputs, is_invited)
    }
}

impl State {
    fn new(row_bytes: usize, table_bytes: usize) -> Self {
        let table_nanoseconds = table_bytes as f64 * NANOSECONDS_PER_TABLE_BYTE;
        Self {
            stage: Stage::OnCpu,
            cpu: Pace::default(),
            card: Pace::default(),
            savings: Savings::NONE,
            table_time: Duration::from_nanos(table_nanoseconds as u64),
            row_bytes: row_bytes as f64,
        }
    }
}

fn set_up_time() -> Option<Duration> {
    match gpu::is_open(CARD) {
        true => Some(COMPILING),
        false => gpu::has_cuda_driver().then_some(START_UP + COMPILING),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const ROWS: usize = 1 << 18;

    /// One thread's job on a pretended clock. The card takes no time where it has `None`, and fails.
    /// Gives the time taken, as a multiple of the CPU's alone, and the last stage.
    fn simulate(rows: usize, cpu: f64, card: impl Fn(usize) -> Option<f64>) -> (f64, Stage) {
        let (mut state, mut shared) = (State::new(12, 8 << 20), Savings::NONE);
        let begun = Instant::now();
        let mut now = begun;
        let mut take = |nanoseconds: f64, extra: Duration| {
            let start = now;
            now += Duration::from_nanos((nanoseconds * ROWS as f64) as u64) + extra;
            Batch {
                rows: ROWS,
                start,
                end: now,
            }
        };
        for row in (0..rows).step_by(ROWS) {
            if state.takes(ROWS) {
                let extra = match state.stage {
                    Stage::SettingUp => START_UP + COMPILING,
                    _ => Duration::ZERO,
                };
                let pace = card(row);
                state.ran_on_card(
                    take(pace.unwrap_or(0.0), extra),
                    pace.is_some(),
                    &mut shared,
                );
                if pace.is_some() {
                    continue;
                }
            }
            let set_up = || Some(START_UP + COMPILING);
            state.ran_on_cpu(take(cpu, Duration::ZERO), &mut shared, set_up);
        }
        let ratio = (now - begun).as_nanos() as f64 / (cpu * rows as f64);
        (ratio, state.stage)
    }

    #[test]
    fn no_length_of_job_loses_over_a_tenth() {
        let lengths = std::iter::successors(Some(1), |batches| Some(batches + batches / 16 + 1));
        for batches in lengths.take_while(|batches| *batches < 20_000) {
            for (cpu, card) in [(1.0, 3.0), (10.0, 3.0), (10.0, 11.0), (100.0, 3.0)] {
                let (ratio, _) = simulate(batches * ROWS, cpu, |_| Some(card));
                assert!(ratio < 1.101, "{batches}, {cpu}, {card}: {ratio}");
            }
        }
    }

    #[test]
    fn a_long_slow_job_moves_and_gains() {
        let (ratio, stage) = simulate(1 << 33, 20.0, |_| Some(3.0));
        assert!(ratio < 0.25, "{ratio}");
        assert_eq!(stage, Stage::OnCard);
    }

    #[test]
    fn a_job_faster_than_the_link_never_tries() {
        assert_eq!(simulate(1 << 34, 2.0, |_| None).1, Stage::OnCpu);
    }

    #[test]
    fn a_card_that_is_slower_or_fails_is_left() {
        assert_eq!(simulate(1 << 32, 20.0, |_| Some(30.0)).1, Stage::BackOnCpu);
        assert_eq!(simulate(1 << 32, 20.0, |_| None).1, Stage::BackOnCpu);
        let lost_midway = |row| (row < 1 << 31).then_some(3.0);
        assert_eq!(simulate(1 << 32, 20.0, lost_midway).1, Stage::BackOnCpu);
    }

    #[test]
    fn the_batch_on_which_the_card_fails_is_run_on_the_cpu() {
        let trial = Trial(Mutex::new(State::new(12, 0)));
        lock(&trial.0).stage = Stage::OnCard;
        assert_eq!(
            trial.run(ROWS, || "cpu", || Some("card")),
            ("card", Some(true))
        );
        assert_eq!(
            trial.run(100, || "cpu", || Some("card")),
            ("cpu", Some(true))
        );
        assert_eq!(trial.run(ROWS, || "cpu", || None), ("cpu", Some(false)));
        assert_eq!(
            trial.run(ROWS, || "cpu", || Some("card")),
            ("cpu", Some(false))
        );
    }
}
