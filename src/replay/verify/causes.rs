//! The likely cause of each kind of difference.

use super::{Damage, Verification, Verifier};
use crate::{Result, Topic};

async fn compacts(topic: &Topic) -> Result<bool> {
    Ok(topic.settings().await?.is_some_and(|settings| settings.compacts()))
}

impl Verifier {
    pub(super) async fn causes_of_missing(
        &self,
        verification: &Verification,
        has_lost_front: bool,
    ) -> Result<Vec<String>> {
        let name = self.destination.name();
        let mut causes = Vec::new();
        if verification.missing() == 0 {
            return Ok(causes);
        }
        if verification.total().destination.count == 0 {
            causes.push("no record is from this job: check --job-id and --destination, or run the replay".into());
        } else {
            causes.push("if the replay did not finish, run it again with the same flags".into());
        }
        if has_lost_front {
            causes
                .push(format!("retention has deleted the front of {name}, and copies that were there show as missing"));
        }
        if compacts(&self.destination).await? {
            causes.push(format!("{name} is compacted, so copies that a later value has replaced show as missing"));
        }
        Ok(causes)
    }

    pub(super) async fn causes_of_unexpected(&self, verification: &Verification) -> Result<Vec<String>> {
        let (mut deleted, mut in_ranges, mut elsewhere) = (0, 0, 0);
        for ((_, partition), offsets) in verification.damage.iter().filter(|((kind, _), _)| *kind == Damage::Unexpected)
        {
            let extent = self.extents.iter().find(|extent| extent.partition == *partition);
            let below_log = extent.map_or(0, |extent| offsets.count_in(&(0..extent.marks.low)));
            let inside = extent.map_or(0, |extent| extent.count_retained(offsets));
            deleted += below_log;
            in_ranges += inside;
            elsewhere += offsets.len() - below_log - inside;
        }

        let name = self.source.topic().name();
        let mut causes = Vec::new();
        if deleted > 0 {
            causes.push(format!(
                "{deleted} of the job's records are from offsets that {name} no longer retains; --allow gaps compares the rest"
            ));
        }
        if elsewhere > 0 {
            causes.push(format!(
                "{elsewhere} of the job's records are from outside this slice; give the range of the replay's frozen command"
            ));
        }
        if in_ranges > 0 && compacts(self.source.topic()).await? {
            causes.push(format!(
                "{name} is compacted, so copies of records that a later value has since replaced there show as unexpected"
            ));
        } else if in_ranges > 0 && self.job.selection.has_rules() {
            causes.push(format!(
                "the job has written {in_ranges} records that these rules leave out; either the list was exported after their copies were consumed, and verify needs the replay's own, or the replay's rules were wrong"
            ));
        } else if in_ranges > 0 {
            causes.push(format!(
                "the job has written {in_ranges} records that this slice leaves out; give the replay's times and --isolation"
            ));
        }
        Ok(causes)
    }
}

pub(super) fn causes_of_disorder(verification: &Verification) -> Vec<String> {
    let mut causes = Vec::new();
    if verification.doubled() > 0 {
        causes.push("two runs of the job have stored the same record; the guarantees say when that can happen".into());
    }
    if verification.reordered() > 0 {
        causes.push(
            "a run has written records behind later ones, as --allow reorder lets it; the digests ignore order".into(),
        );
    }
    causes
}
