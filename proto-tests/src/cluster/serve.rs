//! One connection, served as Kafka serves it: a request at a time, and the next is read only after the answer.

use std::io;

use bytes::Bytes;
use futures_util::FutureExt;
use kafka_protocol::messages::{ApiKey, RequestHeader};
use kafka_protocol::protocol::decode_request_header_from_buffer;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt};
use tokio::time::sleep;

use super::api::{self, Call};
use super::faults::{Hook, Tamper};
use super::socket::Link;
use super::{Cluster, Fault, Reach, State};

pub(super) async fn serve(cluster: Cluster, broker: i32, mut link: Link) {
    while serve_one(&cluster, broker, &mut link).await.is_ok() {}
    link.peer.hang_up();
}

/// An error closes the connection.
async fn serve_one(cluster: &Cluster, broker: i32, link: &mut Link) -> io::Result<()> {
    let (api, header, body) = read_request(cluster, link).await?;
    let latency = cluster.state().latency;
    sleep(latency).await;

    let (fault, tamper) = fate(&mut cluster.state(), api, header.request_api_version, has_successor(link));
    cluster.announce_change();
    let call = Call {
        cluster: cluster.clone(),
        broker,
        api,
        header,
        fault,
        peer: link.peer.clone(),
        received_at: link.peer.sent_by(),
    };
    let reach = cluster.state().reach;
    match (reach, fault) {
        (Reach::Silent, _) => return stay_silent(link).await,
        (Reach::Refused, _) | (_, Some(Fault::DropRequest)) => return hang_up(),
        (_, Some(Fault::DelayRequest(delay))) => sleep(delay).await,
        (_, Some(Fault::LandLate(delay))) => {
            tokio::spawn(async move {
                sleep(delay).await;
                api::answer(&call, body).await
            });
            return hang_up();
        }
        _ => {}
    }

    let Some(mut frame) = api::answer(&call, body).await else { return hang_up() };
    if let Some(edit) = tamper {
        edit(&mut frame);
    }
    sleep(latency).await;
    match fault {
        Some(Fault::DropResponse) => return hang_up(),
        Some(Fault::Silence) => return stay_silent(link).await,
        Some(Fault::CutResponse) => {
            let cut = cluster.state().rng.usize(1..frame.len());
            link.stream.write_all(&frame[..cut]).await?;
            return hang_up();
        }
        Some(Fault::DelayResponse(delay)) => sleep(delay).await,
        _ => {}
    }
    if api == ApiKey::Produce && has_successor(link) {
        let faults = &mut cluster.state().faults;
        faults.note("Pipelined");
        match fault {
            _ if link.peer.is_gone() => faults.note("PipelinedByTheDead"),
            Some(Fault::Refuse(_) | Fault::MoveLeader) => faults.note("PipelinedBehindRefusal"),
            _ => {}
        }
    }
    // What a client has sent before its end still arrives, and is served.
    let _ = link.stream.write_all(&frame).await;
    if let Some(Fault::Throttle(muted)) = fault {
        sleep(muted).await;
    }
    Ok(())
}

/// Whether another request is waiting on the connection.
fn has_successor(link: &mut Link) -> bool {
    matches!(link.stream.fill_buf().now_or_never(), Some(Ok([_, ..])))
}

async fn read_request(cluster: &Cluster, link: &mut Link) -> io::Result<(ApiKey, RequestHeader, Bytes)> {
    let length = link.stream.read_u32().await? as usize;
    let max_bytes = cluster.state().flavor.max_request_bytes();
    if (4..=max_bytes - 4).contains(&length) {
        let mut frame = vec![0; length];
        link.stream.read_exact(&mut frame).await?;
        let mut frame = Bytes::from(frame);
        if let Ok(header) = decode_request_header_from_buffer(&mut frame)
            && let Ok(api) = ApiKey::try_from(header.request_api_key)
        {
            return Ok((api, header, frame));
        }
    }
    cluster.state().violations.push(format!("a frame of {length} bytes that is too large or not a request"));
    hang_up()
}

/// Runs the hooks that are due, and decides what goes wrong with this request.
fn fate(state: &mut State, api: ApiKey, version: i16, has_successor: bool) -> (Option<Fault>, Option<Tamper>) {
    state.requests.push((api, version));
    let (mut fault, mut tamper) = (state.faults.draw(state.flavor, api, has_successor), None);
    for hook in state.faults.due(api) {
        match hook {
            Hook::Fault(scripted) => fault = Some(scripted),
            Hook::Act(act) => act(state),
            Hook::Tamper(edit) => tamper = Some(edit),
        }
    }
    if let Some(fault) = fault {
        state.faults.note(fault.name());
    }
    (fault, tamper)
}

async fn stay_silent(link: &mut Link) -> io::Result<()> {
    tokio::io::copy(&mut link.stream, &mut tokio::io::sink()).await?;
    hang_up()
}

fn hang_up<T>() -> io::Result<T> {
    Err(io::ErrorKind::ConnectionAborted.into())
}
