//! The groups whose lag paces a job.

use std::collections::BTreeMap;

use super::TopicPlan;
use crate::error::text;
use crate::{Code, Error, Remedy, Result};

/// Each group by its name, with the indexes of the topics whose destinations it reads.
pub type PacingGroups = BTreeMap<String, Vec<usize>>;

/// The job's destination group, or else every group that reads one of its destinations.
pub fn find(topics: &[TopicPlan]) -> Result<PacingGroups> {
    let mut groups = PacingGroups::new();
    for (index, topic) in topics.iter().enumerate().filter(|(_, topic)| topic.route.job.max_lag.is_some()) {
        let route = &topic.route;
        let names = match &route.job.destination_group {
            Some(name) => vec![name],
            None => route.reading_groups.iter().flatten().map(|group| &group.name).collect(),
        };
        if names.is_empty() && !topic.is_finished() && topic.source().offsets() > 0 {
            let name = topic.destination();
            let message =
                text![format!("no group is known to read {name}, so "), Remedy::MaxLag, " has no consumer to go by"];
            let hint = text!["start the consumer, or make its group the job's ", Remedy::DestinationGroup];
            return Err(Error::refused(Code::NoCommit, message).in_topic(name).with_hint(hint));
        }
        names.into_iter().for_each(|name| groups.entry(name.clone()).or_default().push(index));
    }
    Ok(groups)
}
