//! Whose broker leads a topic, as far as that decides what its answers prove.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::Topic;
use crate::connection::Connection;

/// Whether any fetch or write of one topic has gone to a broker that is not Apache Kafka.
#[derive(Clone, Default)]
pub struct VendorProbe(Arc<AtomicBool>);

impl VendorProbe {
    pub fn observe(&self, broker: &Connection) {
        if !broker.is_apache_kafka() {
            self.0.store(true, Ordering::Relaxed);
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Vendor {
    /// Also the services that are built from it, such as MSK and Confluent's.
    Apache,
    /// It stores batches as they come, but acknowledges a resend just as it does a new batch.
    Redpanda,
    /// A service whose source cannot be read, such as Event Hubs or WarpStream. It may hide resends too, serve records
    /// in other batches than they came in, or acknowledge them before they have offsets.
    Other,
}

impl Topic {
    /// It is known once a fetch or a write of this topic has been answered.
    pub(crate) fn vendor(&self) -> Vendor {
        if self.client().cluster_id().starts_with("redpanda") {
            Vendor::Redpanda
        } else if self.0.leaders.vendor.0.load(Ordering::Relaxed) {
            Vendor::Other
        } else {
            Vendor::Apache
        }
    }
}
