//! The process that becomes the server. It confines itself, so that no thread of the watchdog,
//! whose memory the server could then reach, is ever inside the sandbox.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::os::unix::process::CommandExt;
use std::process::Command;

use serde::{Deserialize, Serialize};

use super::sandbox::{self, Sandbox};

pub(super) const VERB: &str = "__launch";
/// Holds the [`Order`], which may carry credentials and so stays off the command line.
pub(super) const ORDER_VARIABLE: &str = "TOOLBOUND_WATCHDOG_ORDER";

/// What the launcher is to run.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Order {
    pub command: String,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub sandbox: Option<Sandbox>,
}

/// Returns only why the server could not be started.
pub(super) fn become_server(order: &Order) -> Result<Infallible, String> {
    // A kill by name ends the proxy and the watchdog together.
    #[cfg(target_os = "linux")]
    rustix::process::set_parent_process_death_signal(Some(rustix::process::Signal::KILL))
        .map_err(|error| error.to_string())?;
    if let Some(limits) = &order.sandbox {
        sandbox::enter(limits, &order.command)
            .map_err(|reason| format!("the sandbox cannot be enforced: {reason}"))?;
    }
    let error = Command::new(&order.command).args(&order.args).env_clear().envs(&order.env).exec();
    Err(format!("cannot run `{}`: {error}", order.command))
}
