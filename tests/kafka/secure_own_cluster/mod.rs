//! TLS, SASL, config files and ACLs, on one secured broker that these tests share.

mod broker;
mod clusters;
mod failures;
mod files;
mod permissions;
mod tokens;
