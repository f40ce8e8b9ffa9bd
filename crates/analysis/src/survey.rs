//! Reads what both a report and a closer look at part of it are made of.

use anyhow::Result;

use crate::activity::Activity;
use crate::calls::{self, Counts, Sizes};
use crate::nodes::{self, Nodes};
use crate::pairs::{self, Traffic};
use crate::places::Places;
use crate::scope::Scope;
use crate::sites::Sites;
use crate::usage::{self, Usage};
use crate::{estimate, traced};

pub struct Survey {
    pub activity: Activity,
    pub counts: Counts,
    pub sizes: Sizes,
    pub sites: Sites,
    pub traffic: Traffic,
    pub usage: Vec<Usage>,
    pub nodes: Nodes,
}

impl Survey {
    pub fn read(scope: &Scope, places: &Places) -> Result<Self> {
        let mut activity = Activity::new(scope)?;
        let (mut of_calls, mut of_waits) = (activity.clone(), activity.clone());
        let counted = || {
            let sizes = Sizes::read(scope)?;
            calls::read_counters(scope, &sizes, &mut activity).map(|counts| (sizes, counts))
        };
        let others = || anyhow::Ok((pairs::read(scope)?, usage::read(scope)?, nodes::read(scope)?));
        let sites = || Sites::read(scope, places, calls::read_single_calls(scope, &mut of_calls)?);
        let ((waits, sites), (counted, others)) = rayon::join(
            || rayon::join(|| traced::attribute_waits(scope, &mut of_waits), sites),
            || rayon::join(counted, others),
        );
        let ((), sites, (sizes, counts), (traffic, usage, nodes)) = (waits?, sites?, counted?, others?);
        [of_calls, of_waits].iter().for_each(|other| activity.add(other));
        estimate::attribute_waits(scope, &traffic, &mut activity)?;
        Ok(Self { activity, counts, sizes, sites, traffic, usage, nodes })
    }
}
