//! Reading a broker's configuration.

use kafka_protocol::messages::DescribeConfigsRequest;
use kafka_protocol::messages::describe_configs_request::DescribeConfigsResource;
use kafka_protocol::messages::describe_configs_response::DescribeConfigsResourceResult;
use kafka_protocol::protocol::StrBytes;

use super::Brokers;
use crate::Result;

/// Kafka's number for a broker among the things that have a configuration.
const BROKER_RESOURCE: i8 = 4;

/// It is empty for a principal without the DescribeConfigs permission on the cluster.
pub struct BrokerSettings(Vec<DescribeConfigsResourceResult>);

impl BrokerSettings {
    /// One attempt.
    pub async fn read(brokers: &Brokers, broker: i32, names: &[&'static str]) -> Result<Self> {
        let resource = DescribeConfigsResource::default()
            .with_resource_type(BROKER_RESOURCE)
            .with_resource_name(StrBytes::from_string(broker.to_string()))
            .with_configuration_keys(Some(names.iter().map(|&name| name.into()).collect()));
        let response = brokers.ask(broker, &DescribeConfigsRequest::default().with_resources(vec![resource])).await?;
        let results = response.results.into_iter().filter(|result| result.error_code == 0);
        Ok(Self(results.flat_map(|result| result.configs).collect()))
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.entry(name)?.value.as_deref()
    }

    /// Whether the broker says that the setting has no value, as opposed to hiding the setting or its value.
    pub fn shows_unset(&self, name: &str) -> bool {
        self.entry(name).is_some_and(|entry| entry.value.is_none() && !entry.is_sensitive)
    }

    fn entry(&self, name: &str) -> Option<&DescribeConfigsResourceResult> {
        self.0.iter().find(|entry| entry.name.as_str() == name)
    }
}
