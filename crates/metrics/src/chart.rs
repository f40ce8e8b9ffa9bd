//! How a metric is shown.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// An amount that accrued during the sample's interval. It is shown as a rate per second.
    Change,
    Level,
}

#[derive(Clone, Copy, Debug)]
pub struct Chart {
    /// Names it in the page's data and links.
    pub key: &'static str,
    pub title: &'static str,
    pub is_on_timeline: bool,
    /// For a process's metric: the map leaves it out of a run in which it stayed at zero.
    pub is_rare: bool,
    /// `None` if the trace exports leave it out.
    pub export_title: Option<&'static str>,
}

impl Chart {
    /// On the page's timeline, and in every export.
    pub const fn new(key: &'static str, title: &'static str) -> Self {
        Self { key, title, is_on_timeline: true, is_rare: false, export_title: Some(title) }
    }

    pub const fn exported_as(self, title: &'static str) -> Self {
        Self { export_title: Some(title), ..self }
    }

    pub const fn rare(self) -> Self {
        Self { is_rare: true, ..self }
    }

    pub const fn not_exported(self) -> Self {
        Self { export_title: None, ..self }
    }

    /// Drawn only where the report asks for it by its key, as the section on GPU saturation does.
    pub const fn only_by_key(self) -> Self {
        Self { is_on_timeline: false, ..self.not_exported() }
    }
}
