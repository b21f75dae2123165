//! A destination rejects records that are too new, and deletes those that are too old. The source's time index shows
//! whether a slice has any.

use std::collections::BTreeMap;

use futures_util::future::try_join_all;

use super::Route;
use crate::Result;
use crate::client::Position;
use crate::mapping::Timestamps;

/// Records that the destination would delete within this time count as expired.
pub(super) const EXPIRY_MARGIN_MS: i64 = 3_600_000;
/// The limits move with the clock. An answer for a time up to this much earlier serves as well.
const MAX_DRIFT_MS: i64 = 2_000;

/// The first offset at or after `time`, for each partition that has offsets in the slice.
pub struct TimeLookup {
    time: i64,
    offsets: BTreeMap<i32, Option<i64>>,
}

impl Route {
    /// The time from which the destination would reject a record, if the slice may reach it.
    pub(super) fn too_new(&self) -> Option<i64> {
        let (limit, _) = self.destination.settings.as_ref()?.timestamp_limit("after")?;
        let time = self.now_ms().saturating_add(limit);
        self.source.slice.window().until.is_none_or(|until| until > time).then_some(time)
    }

    /// The time before which the destination would soon delete a record, if the slice may reach it.
    pub(super) fn too_old(&self) -> Option<i64> {
        let retention = self.destination.settings.as_ref()?.retention_ms()?;
        let time = (self.now_ms() + EXPIRY_MARGIN_MS).saturating_sub(retention);
        (self.source.slice.window().from.unwrap_or(0) < time).then_some(time)
    }

    /// Makes the lookups that later checks will need, if the cluster is distant. They then share a round trip with other requests.
    pub(super) async fn look_up_times_early(&self) -> Result<Vec<TimeLookup>> {
        let is_worth_it = self.source.topic().client().is_distant() && self.timestamps() == Timestamps::Kept;
        let times = [self.too_new(), self.too_old()].into_iter().flatten().filter(|_| is_worth_it);
        try_join_all(times.map(|time| async move { Ok(TimeLookup { time, offsets: self.offsets_at(time).await? }) }))
            .await
    }

    pub(super) async fn offsets_at(&self, time: i64) -> Result<BTreeMap<i32, Option<i64>>> {
        let is_close = |early: &&TimeLookup| (0..=MAX_DRIFT_MS).contains(&time.saturating_sub(early.time));
        if let Some(early) = self.early_lookups.iter().find(is_close) {
            return Ok(early.offsets.clone());
        }
        let partitions = Vec::from_iter(self.source.partitions_with_offsets().map(|frozen| frozen.partition));
        self.source.topic().list_offsets(&partitions, Position::Time(time), self.source.slice.isolation).await
    }
}
