//! What a seed decides about an incident and its recovery.

use fastrand::Rng;

use super::consumer::PARTITIONS;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Runbook {
    #[default]
    ReplayMissed,
    Ordered,
    RewindGroup,
    RewindPartitions,
}

impl Runbook {
    pub fn rewinds(self) -> bool {
        matches!(self, Self::RewindGroup | Self::RewindPartitions)
    }
}

/// What goes on in a partition.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Shape {
    #[default]
    Busy,
    /// Busy, and the consumer misses nothing there.
    Unaffected,
    Unused,
    IdleSinceBeforeFault,
    IdleSinceFault,
    StuckBeforeFault,
    StuckInsideFault,
}

/// When the stuck partitions move again.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Unstuck {
    BeforeExport,
    /// Only an old export leaves time for that.
    AfterExport,
    #[default]
    AfterRecovery,
}

/// What the operator takes for `FAULT_ENDED`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum WindowEnd {
    #[default]
    EndOfFault,
    TimeOfExport,
    Now,
    Future,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Deletion {
    BeforeFault,
    IntoFault,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kill {
    AfterFrozenCommand,
    AfterFirstWrite,
}

/// How the operator first tries to correct a replay whose list was cut off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Correction {
    SameJob,
    NewJob,
    ByTheGuide,
}

/// The default is the plainest incident: a running consumer missed some records of each partition.
#[derive(Clone, Debug, Default)]
pub struct Story {
    pub runbook: Runbook,
    /// The replay goes by the steps of the guide: plan, review, canary, pace, verify and report.
    pub uses_plan: bool,
    pub shapes: [Shape; PARTITIONS],
    /// The fault is a new group on `auto.offset.reset=latest`, which skips the backlog.
    pub has_no_commit: bool,
    pub misses_everything: bool,
    /// Now and then during the fault, the producer sends a recent event again.
    pub resends: bool,
    /// Nothing arrives between the end of the fault and the export.
    pub is_quiet_after_fault: bool,
    /// Records arrive before every command.
    pub has_live_traffic: bool,
    pub deletion: Option<Deletion>,
    pub unstuck: Unstuck,
    /// The consumer goes on working between the export and the recovery.
    pub has_old_export: bool,
    /// The consumer is stopped even where the runbook does not ask for that.
    pub stops_consumer: bool,
    pub window_end: WindowEnd,
    pub cut_off_list: Option<Correction>,
    pub kill: Option<Kill>,
    pub repeats_steps: bool,
    pub leaves_replay_consumer_running: bool,
}

impl Story {
    /// One incident, or two on the same topics.
    pub fn draw_all(seed: u64, rng: &mut Rng) -> Vec<Self> {
        use Runbook::*;
        let runbooks = [ReplayMissed, Ordered, RewindGroup, ReplayMissed, Ordered, RewindPartitions];
        let runbook = runbooks[seed as usize % runbooks.len()];
        let mut stories = vec![Self { has_no_commit: one_in(7, rng), ..Self::draw(runbook, rng) }];
        if one_in(3, rng) {
            stories.push(Self::draw(runbook, rng));
        }
        for story in &mut stories {
            story.uses_plan = !runbook.rewinds() && story.cut_off_list.is_none() && seed % 6 >= 3;
        }
        stories
    }

    fn draw(runbook: Runbook, rng: &mut Rng) -> Self {
        use Shape::*;
        let shapes = [
            Busy,
            Unaffected,
            Unused,
            IdleSinceBeforeFault,
            IdleSinceFault,
            StuckBeforeFault,
            StuckInsideFault,
            StuckInsideFault,
        ];
        let mut shapes = std::array::from_fn(|_| rng.choice(shapes).unwrap());
        shapes[rng.usize(..PARTITIONS)] = Busy;
        let window_ends =
            [WindowEnd::EndOfFault, WindowEnd::EndOfFault, WindowEnd::TimeOfExport, WindowEnd::Now, WindowEnd::Future];
        let corrections = [Correction::SameJob, Correction::NewJob, Correction::ByTheGuide];
        Self {
            runbook,
            uses_plan: false,
            shapes,
            has_no_commit: false,
            misses_everything: one_in(4, rng),
            resends: one_in(3, rng),
            is_quiet_after_fault: one_in(4, rng),
            has_live_traffic: one_in(2, rng),
            deletion: rng.choice([Deletion::BeforeFault, Deletion::IntoFault]).filter(|_| one_in(3, rng)),
            unstuck: rng.choice([Unstuck::BeforeExport, Unstuck::AfterExport, Unstuck::AfterRecovery]).unwrap(),
            has_old_export: one_in(2, rng),
            stops_consumer: one_in(3, rng),
            window_end: rng.choice(window_ends).unwrap(),
            cut_off_list: rng.choice(corrections).filter(|_| !runbook.rewinds() && one_in(4, rng)),
            kill: rng.choice([Kill::AfterFrozenCommand, Kill::AfterFirstWrite]).filter(|_| one_in(3, rng)),
            repeats_steps: one_in(3, rng),
            leaves_replay_consumer_running: one_in(2, rng),
        }
    }
}

pub fn one_in(count: u32, rng: &mut Rng) -> bool {
    rng.u32(..count) == 0
}
