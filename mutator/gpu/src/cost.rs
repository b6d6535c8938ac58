//! Decides whether a launch pays. Each kernel starts from figures typical of a small GPU, and corrects them from what
//! its launches take, and what its loop takes on the CPU.

use std::time::Duration;

/// These are assumptions, not measurements.
const LAUNCH_NANOS: f64 = 50_000.0;
/// The bus, and the copy to or from staging.
const NANOS_PER_BYTE: f64 = 0.25;
const NANOS_PER_CYCLE: f64 = 0.3;
const DEVICE_SPEEDUP: f64 = 100.0;
/// Below this many threads, part of the device is idle.
const DEVICE_THREADS: f64 = 16_384.0;
/// A launch must promise to be this many times faster, as `Kernel::work` is rough.
const MARGIN: f64 = 2.0;
/// A loop that takes the CPU this long waits for the broker to start and compile; a shorter one leaves that to the
/// background.
const WORTH_WAITING_NANOS: f64 = 2e9;
/// A kernel that timings keep on the CPU is tried again once that costs at most this share of its time since.
const RETRY_SHARE: f64 = 0.01;

#[derive(Clone, Copy, Debug)]
pub struct Size {
    pub iterations: usize,
    /// Cycles for each iteration.
    pub work: u32,
    pub team_threads: u32,
    pub moved_bytes: usize,
}

impl Size {
    pub fn cpu_nanos(self) -> f64 {
        self.iterations as f64 * f64::from(self.work) * NANOS_PER_CYCLE
    }

    fn gpu_nanos(self) -> f64 {
        let idleness = (DEVICE_THREADS / self.iterations as f64 / f64::from(self.team_threads)).max(1.0);
        LAUNCH_NANOS + self.moved_bytes as f64 * NANOS_PER_BYTE + self.cpu_nanos() * idleness / DEVICE_SPEEDUP
    }

    /// Whether no timing could make it pay.
    pub fn is_trivial(self) -> bool {
        self.cpu_nanos() < MARGIN * LAUNCH_NANOS
    }
}

#[derive(Debug, Default)]
pub struct Model {
    device: Correction,
    cpu: Correction,
    /// What the last run on the CPU took, over what was expected.
    last_on_cpu: Option<f64>,
    /// The CPU's estimated time since the last launch.
    declined_nanos: f64,
    last_planned: Option<Size>,
}

/// What runs have taken, over what was expected.
#[derive(Clone, Copy, Debug, Default)]
struct Correction(Option<f64>);

impl Correction {
    fn apply(self, expected_nanos: f64) -> f64 {
        expected_nanos * self.0.unwrap_or(1.0)
    }

    fn learn(&mut self, ratio: f64) {
        self.0 = Some(self.0.map_or(ratio, |earlier| (earlier + ratio) / 2.0));
    }
}

impl Model {
    /// With the bytes of an earlier call of about this size, so that a loop which stays on the CPU need not be planned
    /// each time.
    pub fn complete(&self, size: Size) -> Option<Size> {
        let last =
            self.last_planned.filter(|last| (last.iterations / 2..=last.iterations * 2).contains(&size.iterations))?;
        let moved_bytes = last.moved_bytes as f64 * size.iterations as f64 / last.iterations as f64;
        Some(Size { moved_bytes: moved_bytes as usize, ..size })
    }

    pub fn planned(&mut self, size: Size) {
        self.last_planned = Some(size);
    }

    pub fn pays(&mut self, size: Size) -> bool {
        let (cpu, expected) = (self.cpu.apply(size.cpu_nanos()), size.gpu_nanos());
        let corrected = self.device.apply(expected);
        // One slow launch, as on a busy device, must not decide for good.
        let pays = cpu > MARGIN * corrected || cpu > MARGIN * expected && corrected < RETRY_SHARE * self.declined_nanos;
        self.declined_nanos = if pays { 0.0 } else { self.declined_nanos + cpu };
        pays
    }

    pub fn is_worth_waiting_for(&self, size: Size) -> bool {
        self.cpu.apply(size.cpu_nanos()) > WORTH_WAITING_NANOS
    }

    /// A thread that loses its processor makes one run look slow, so it takes two in a row to say that the loop is.
    pub fn ran_on_cpu(&mut self, size: Size, taken: Duration) {
        let ratio = taken.as_nanos() as f64 / size.cpu_nanos();
        let previous = self.last_on_cpu.replace(ratio).unwrap_or(1.0);
        self.cpu.learn(ratio.min(previous));
    }

    pub fn committed(&mut self, size: Size, taken: Duration) {
        self.device.learn(taken.as_nanos() as f64 / size.gpu_nanos());
    }

    /// The CPU has to run the loop after all.
    pub fn wasted(&mut self, size: Size, taken: Duration) {
        self.committed(size, taken + Duration::from_nanos(self.cpu.apply(size.cpu_nanos()) as u64));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HEAVY: Size = Size { iterations: 1 << 20, work: 500, team_threads: 1, moved_bytes: 8 << 20 };

    #[test]
    fn only_much_work_on_few_bytes_in_many_iterations_pays() {
        assert!(Model::default().pays(HEAVY));
        assert!(!Model::default().pays(Size { work: 2, ..HEAVY }));
        assert!(!Model::default().pays(Size { iterations: 8, work: 1 << 30, team_threads: 1, moved_bytes: 64 }));
    }

    #[test]
    fn a_loop_that_the_cpu_runs_faster_than_expected_stays_there() {
        let mut model = Model::default();
        model.ran_on_cpu(HEAVY, Duration::from_millis(5));
        assert!((0..1000).all(|_| !model.pays(HEAVY)));
        (0..2).for_each(|_| model.ran_on_cpu(HEAVY, Duration::from_millis(150)));
        assert!(model.pays(HEAVY));
    }

    #[test]
    fn one_interrupted_run_does_not_send_a_cheap_loop_to_the_device() {
        let (mut model, cheap) = (Model::default(), Size { work: 2, ..HEAVY });
        for micros in [90_000, 300, 300, 90_000, 300] {
            model.ran_on_cpu(cheap, Duration::from_micros(micros));
            assert!(!model.pays(cheap));
        }
    }

    #[test]
    fn a_slow_device_gets_about_a_hundredth_of_the_time_until_it_is_fast_again() {
        let (mut model, slow) = (Model::default(), Duration::from_nanos(3 * HEAVY.cpu_nanos() as u64));
        let mut launches = |calls, taken| {
            (0..calls).filter(|_| model.pays(HEAVY).then(|| model.committed(HEAVY, taken)).is_some()).count()
        };
        assert_eq!(launches(3000, slow), 10);
        launches(3000, Duration::from_millis(4));
        assert_eq!(launches(100, Duration::from_millis(4)), 100);
    }
}
