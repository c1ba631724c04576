use crate::config::real_path;
use crate::model::{Caller, Timestamp};
use crate::policy::{Facts, Grant, History, Quarantine, Standing};

/// A world with no kill and no drift.
pub struct Assumed {
    now: Timestamp,
    standing: Standing,
    quarantine: Quarantine,
    history: History,
}

impl Assumed {
    pub fn new(now: Timestamp, granted: Option<(&Caller, &str)>, history: History) -> Self {
        let grant = granted.map(|(caller, tool)| Grant {
            caller: caller.id.clone(),
            tool: tool.to_owned(),
            by: String::new(),
            until: Timestamp(i64::MAX),
            calls_left: None,
        });
        let standing = Standing { grants: Vec::from_iter(grant), ..Standing::default() };
        Self { now, standing, quarantine: Quarantine::new(), history }
    }

    pub fn facts(&self) -> Facts<'_> {
        let Self { now, standing, quarantine, history } = self;
        Facts { now: *now, standing, quarantine, history, resolve: &real_path }
    }
}
