//! Sending a batch without waiting for the answer to the one before it.

use std::sync::Arc;
use std::time::Duration;

use kafka_protocol::messages::ProduceRequest;
use tokio::task::JoinHandle;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::produce::{encode, fates};
use super::{Produced, Topic};
use crate::Error;
use crate::connection::Connection;
use crate::record::{Producer, SealedBatch};

/// A quota can hold a line of requests for minutes. A run that is stopping waits only this long for them.
const MAX_THROTTLED_WAIT_AT_STOP: Duration = Duration::from_secs(1);

pub struct PipelinedWrite {
    broker: i32,
    connection: Arc<Connection>,
    answering: JoinHandle<Produced>,
    answer: Option<Produced>,
}

impl Topic {
    /// Asks the leaders of `partitions` now for what [`Self::send_pipelined`] has to know of them.
    pub(crate) fn prepare_pipelining(&self, partitions: impl Iterator<Item = i32>) {
        for leader in partitions.filter_map(|partition| self.leader(partition).ok()) {
            self.client().producer_expiry_ms(leader.broker);
        }
    }

    /// Sends `batch` now, on the connection of `previous` and behind it. `None` if it is not sent.
    ///
    /// It is sent only if the leader is sure to remember a producer whose last batch has `oldest_timestamp`. The leader
    /// then refuses this batch unless it has stored the one before.
    pub(crate) fn send_pipelined(
        &self,
        partition: i32,
        batch: &SealedBatch,
        producer: Producer,
        oldest_timestamp: i64,
        previous: Option<&PipelinedWrite>,
        stop: &CancellationToken,
    ) -> Option<PipelinedWrite> {
        let broker = self.leader(partition).ok()?.broker;
        if !self.client().remembers_producer(broker, oldest_timestamp) {
            return None;
        }
        let lane = self.client().0.produce_lanes.to(broker);
        let connection = match previous {
            Some(previous) => (previous.broker == broker).then(|| previous.connection.clone()),
            None => lane.connection_for_pipelining(),
        };
        let connection = connection.filter(|connection| connection.is_usable() && connection.is_apache_kafka())?;
        let version = connection.version::<ProduceRequest>().ok()?;
        let request = [self.produce_request(partition, batch, producer)];
        if !lane.admit(&request[0]) {
            return None;
        }
        let sent_at = Instant::now();
        let posted = connection.post::<ProduceRequest>(version, encode(&request));
        let (topic, answerer, stop) = (self.clone(), connection.clone(), stop.clone());
        let answering = tokio::spawn(async move {
            let response = tokio::select! {
                biased;
                response = async { answerer.response_to::<ProduceRequest>(posted?, version).await } => response,
                () = await_throttle_at_stop(&answerer, sent_at, &stop) => Err(Error::interrupted()),
            };
            let answer = fates(&request, response, &answerer).remove(0);
            topic.note_write(partition);
            lane.release(&request[0], &answer, &answerer, sent_at);
            answer
        });
        Some(PipelinedWrite { broker, connection, answering, answer: None })
    }
}

async fn await_throttle_at_stop(connection: &Connection, sent_at: Instant, stop: &CancellationToken) {
    stop.cancelled().await;
    loop {
        tokio::time::sleep(MAX_THROTTLED_WAIT_AT_STOP).await;
        if connection.muted_until() > sent_at {
            return;
        }
    }
}

impl PipelinedWrite {
    pub fn is_answered(&self) -> bool {
        self.answer.is_some() || self.answering.is_finished()
    }

    /// The wait may be given up and begun again.
    pub async fn answer(&mut self) -> &Produced {
        let answer = match self.answer.take() {
            Some(answer) => answer,
            None => (&mut self.answering).await.unwrap_or_else(|lost| Produced::Unknown(lost.into())),
        };
        self.answer.insert(answer)
    }
}
