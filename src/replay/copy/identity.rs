//! The producer under which a new stream is opened.

use std::collections::BTreeMap;

use tokio::sync::OnceCell;

use crate::record::Producer;
use crate::replay::Partitioner;
use crate::replay::placement::Placement;
use crate::replay::plan::Plan;
use crate::replay::producers::JobProducers;
use crate::{Result, Topic};

/// A stream is opened with the first of these that the cluster takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Identity {
    /// The id that every run of the job derives alike, so that the broker settles a race for the first batch.
    Derived,
    /// An id from the cluster, under the epoch that marks the job. Later runs know it, and continue it.
    IssuedAndMarked,
    /// An id from the cluster, as it came. No later run can be sure whose it is, so none continues it.
    Issued,
}

impl Identity {
    pub fn fallback(self) -> Option<Self> {
        match self {
            Self::Derived => Some(Self::IssuedAndMarked),
            Self::IssuedAndMarked => Some(Self::Issued),
            Self::Issued => None,
        }
    }
}

pub struct NewProducers {
    job: JobProducers,
    /// By source partition, since streams into one partition must not share a sequence.
    issued: BTreeMap<i32, OnceCell<Producer>>,
    placement: Placement,
}

impl NewProducers {
    pub fn new(plan: &Plan) -> Self {
        Self {
            job: JobProducers::new(&plan.provenance),
            issued: plan.resumed.keys().chain(&[0]).map(|&source| (source, OnceCell::new())).collect(),
            placement: plan.placement,
        }
    }

    pub async fn get(&self, identity: Identity, source: i32, topic: &Topic) -> Result<Producer> {
        if identity == Identity::Derived {
            return Ok(self.job.derived(source, self.placement));
        }
        // Where each partition has one stream, all can share an id, since sequences count by partition.
        let cell = &self.issued[if self.placement.partitioner == Partitioner::Same { &0 } else { &source }];
        let issued = *cell.get_or_try_init(|| topic.new_producer()).await?;
        Ok(if identity == Identity::IssuedAndMarked { self.job.marked(issued) } else { issued })
    }
}
