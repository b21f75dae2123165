//! InitProducerId, for plain idempotence.

use kafka_protocol::messages::{InitProducerIdRequest, InitProducerIdResponse};

use super::Call;

pub(super) fn answer(call: &Call, request: &InitProducerIdRequest) -> InitProducerIdResponse {
    let mut state = call.cluster.state();
    state.require(request.transactional_id.is_none(), "InitProducerId has a transactional id");
    let response = InitProducerIdResponse::default().with_throttle_time_ms(call.throttle_ms());
    if let Err(error) = call.refusal() {
        return response.with_error_code(error.code()).with_producer_id((-1).into()).with_producer_epoch(-1);
    }
    state.next_producer_id += 1;
    response.with_producer_id(state.next_producer_id.into()).with_producer_epoch(0)
}
