//! ApiVersions.

use kafka_protocol::ResponseError;
use kafka_protocol::messages::api_versions_response::ApiVersion;
use kafka_protocol::messages::{ApiKey, ApiVersionsRequest, ApiVersionsResponse};

use super::Call;
use crate::cluster::Flavor;

pub(super) fn answer(call: &Call, request: &ApiVersionsRequest) -> ApiVersionsResponse {
    let mut state = call.cluster.state();
    if call.version() >= 3 && !(is_valid(&request.client_software_name) && is_valid(&request.client_software_version)) {
        state.violations.push("the software name or version is not valid".into());
        return ApiVersionsResponse::default().with_error_code(ResponseError::InvalidRequest.code());
    }
    ApiVersionsResponse::default().with_api_keys(offers(state.flavor).collect())
}

/// The answer to a version that the broker does not know, to be sent in the layout of version 0 (KIP-511).
pub(super) fn too_new(flavor: Flavor) -> ApiVersionsResponse {
    ApiVersionsResponse::default()
        .with_error_code(ResponseError::UnsupportedVersion.code())
        .with_api_keys(offers(flavor).filter(|offer| offer.api_key == ApiKey::ApiVersions as i16).collect())
}

fn offers(flavor: Flavor) -> impl Iterator<Item = ApiVersion> {
    flavor.offers().map(|(api, versions)| {
        ApiVersion::default()
            .with_api_key(api as i16)
            .with_min_version(*versions.start())
            .with_max_version(*versions.end())
    })
}

fn is_valid(name: &str) -> bool {
    let plain = |c: char| c.is_ascii_alphanumeric();
    name.starts_with(plain) && name.ends_with(plain) && name.chars().all(|c| plain(c) || c == '-' || c == '.')
}
