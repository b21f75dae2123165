//! Which thread serves a partition's sockets.
//!
//! Copying to and from sockets is half the work of an uncompressed copy, and one thread that does all of it leaves
//! other cores idle. So a copy moves half of its partitions to a second thread, with a runtime and connections of its
//! own. A chunk is then read, spliced and sent on one core. A work-stealing runtime would move it between cores.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;

use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;

use super::{Environment, Topic};
use crate::read::PARTITIONS_AT_ONCE;

/// A thread with a runtime of its own, which ends when this handle is dropped.
pub struct SecondThread {
    runtime: Handle,
    _alive: oneshot::Sender<()>,
}

impl SecondThread {
    /// `None` if the system has no thread or file descriptor to spare.
    pub async fn start() -> Option<Self> {
        let (started, running) = oneshot::channel();
        // Built on its own thread, since dropping a runtime within another one panics.
        let serve = move || {
            let Ok(runtime) = Builder::new_current_thread().enable_all().build() else { return };
            let (_alive, dropped) = oneshot::channel();
            let _ = started.send(Self { runtime: runtime.handle().clone(), _alive });
            let _ = runtime.block_on(dropped);
        };
        std::thread::Builder::new().name("kreplay-sockets".into()).spawn(serve).ok()?;
        running.await.ok()
    }
}

#[derive(Clone)]
pub enum IoThread {
    /// The caller's runtime, which serves all partitions.
    Only,
    /// The caller's runtime, which serves half of them.
    First,
    Second(Arc<SecondThread>),
}

impl IoThread {
    /// Runs `spawning` here and now. The tasks that it spawns go to this thread.
    pub fn enter<T>(&self, spawning: impl FnOnce() -> T) -> T {
        let _entered = match self {
            Self::Second(thread) => Some(thread.runtime.enter()),
            Self::Only | Self::First => None,
        };
        spawning()
    }

    /// This thread's part of a limit that holds for both threads together.
    pub fn share_of(&self, limit: usize) -> usize {
        if matches!(self, Self::Only) { limit } else { limit / 2 }
    }
}

/// The partitions of a copy, shared out between two threads.
#[derive(Clone)]
pub struct Division {
    second: Arc<SecondThread>,
    /// The partitions that the second thread serves.
    moved: Arc<BTreeSet<i32>>,
}

impl Division {
    /// `loads` are partitions, each with its number of records. `None` if a second thread would not help.
    pub async fn new(environment: &Environment, loads: Vec<(i32, u64)>) -> Option<Self> {
        // So many partitions tend to be small. The broker then sets the pace, and a second thread only costs memory.
        if loads.len() > PARTITIONS_AT_ONCE {
            return None;
        }
        let moved = Some(second_half(loads)).filter(|moved| !moved.is_empty())?;
        Some(Self { second: environment.second_thread().await?, moved: Arc::new(moved) })
    }
}

/// Gives each partition, the largest first, to the thread that has fewer records so far. Returns the second thread's.
fn second_half(mut loads: Vec<(i32, u64)>) -> BTreeSet<i32> {
    loads.sort_by_key(|&(_, records)| Reverse(records));
    let mut moved = BTreeSet::new();
    let mut records_on_first = 0u64;
    let mut records_on_second = 0u64;
    for (partition, records) in loads.into_iter().filter(|&(_, records)| records > 0) {
        if records_on_second < records_on_first {
            records_on_second = records_on_second.saturating_add(records);
            moved.insert(partition);
        } else {
            records_on_first = records_on_first.saturating_add(records);
        }
    }
    moved
}

impl Topic {
    /// Applies `division` to all later fetching and producing through this handle and its clones.
    pub(crate) fn divide(&self, division: &Division) {
        self.0.division.get_or_init(|| division.clone());
    }

    pub(super) fn io_thread(&self, partition: i32) -> IoThread {
        match self.0.division.get() {
            None => IoThread::Only,
            Some(division) if division.moved.contains(&partition) => IoThread::Second(division.second.clone()),
            Some(_) => IoThread::First,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn the_records_are_halved_whatever_the_partitions_numbers() {
        assert_eq!(second_half(vec![(0, 10), (2, 10), (4, 10), (6, 10)]), [2, 6].into());
        assert_eq!(second_half(vec![(0, 10), (1, 30), (2, 10), (3, 10)]), [0, 2, 3].into());
        assert_eq!(second_half(vec![(0, 0), (1, 30), (2, 0)]), [].into());
    }

    #[tokio::test]
    async fn the_second_thread_runs_what_is_spawned_and_ends_with_its_owner() {
        let second = IoThread::Second(Arc::new(SecondThread::start().await.unwrap()));
        let name = || async { std::thread::current().name().map(str::to_owned) };
        assert_eq!(second.enter(|| tokio::spawn(name())).await.unwrap().unwrap(), "kreplay-sockets");
        assert_eq!(IoThread::First.enter(|| tokio::spawn(name())).await.unwrap(), name().await);

        let sleeping = second.enter(|| tokio::spawn(async { tokio::time::sleep(Duration::from_secs(30)).await }));
        drop(second);
        assert!(sleeping.await.unwrap_err().is_cancelled());
    }
}
