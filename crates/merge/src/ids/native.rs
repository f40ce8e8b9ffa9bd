//! Joins the processes' call sites and native frames, and gives them their functions, files and lines.

use std::collections::BTreeMap;

use perfmpi_dataset::Name;
use perfmpi_dataset::tables::{NativeFrame, Site};
use perfmpi_format::records::Record;
use perfmpi_format::stacks::{self, is_installed_file, is_runtime_library};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::python::MAX_FRAMES;
use crate::symbols::{self, Build, Source};

#[derive(Default)]
pub struct NativeDefinitions {
    builds: FxHashMap<u32, Build>,
    /// Module and return address.
    sites: BTreeMap<u32, (u32, u64)>,
    frames: BTreeMap<u32, stacks::NativeFrame>,
}

impl NativeDefinitions {
    pub fn add(&mut self, record: Record) {
        match record {
            Record::Module(module) => {
                let (size, modified_unix_s) = (module.size, module.modified_unix_s);
                let build =
                    Build { path: Name::new(&module.path), id: Vec::new(), size, modified_unix_s, modified_ns: None };
                self.builds.insert(module.id, build);
            }
            Record::Build { module, id, modified_ns } => {
                if let Some(build) = self.builds.get_mut(&module) {
                    build.id = id;
                    build.modified_ns = Some(modified_ns);
                }
            }
            Record::Site { id, module, offset } => drop(self.sites.insert(id, (module, offset))),
            Record::NativeFrame { id, frame } if id < MAX_FRAMES => drop(self.frames.insert(id, frame)),
            _ => {}
        }
    }
}

/// The job's ids of what lies in one module.
#[derive(Default)]
struct InModule {
    /// The last process whose stacks were in it.
    pid: u32,
    /// By return address.
    sites: BTreeMap<u64, u32>,
    /// By address, whether that is exact, and caller.
    frames: BTreeMap<(u64, bool, Option<u32>), u32>,
}

#[derive(Default)]
pub struct NativeTable {
    modules: BTreeMap<Build, InModule>,
    site_count: u32,
    frame_count: u32,
}

#[derive(Default)]
pub struct Resolved {
    pub sites: Vec<Site>,
    pub frames: Vec<NativeFrame>,
    /// The program's own modules that were sampled, and cannot be read.
    pub unreadable: Vec<Name>,
}

fn next(count: &mut u32) -> u32 {
    *count += 1;
    *count - 1
}

impl NativeTable {
    /// Returns the process's ids of sites, each with the job's.
    pub fn adopt_sites(&mut self, definitions: &NativeDefinitions) -> Vec<(u32, u32)> {
        let mut ids = Vec::new();
        for (&id, (module, offset)) in &definitions.sites {
            if let Some(build) = definitions.builds.get(module) {
                let sites = &mut self.modules.entry(build.clone()).or_default().sites;
                ids.push((id, *sites.entry(*offset).or_insert_with(|| next(&mut self.site_count))));
            }
        }
        ids
    }

    /// Returns the job's id for each of the process's.
    pub fn adopt_frames(&mut self, definitions: &NativeDefinitions, pid: u32) -> Vec<Option<u32>> {
        let mut ids = vec![None; definitions.frames.last_key_value().map_or(0, |(&id, _)| id as usize + 1)];
        for (&id, frame) in &definitions.frames {
            let Some(build) = definitions.builds.get(&frame.module) else { continue };
            let caller = ids.get(frame.caller as usize).copied().flatten();
            let module = self.modules.entry(build.clone()).or_default();
            module.pid = pid;
            let known = module.frames.entry((frame.offset, frame.is_exact, caller));
            ids[id as usize] = Some(*known.or_insert_with(|| next(&mut self.frame_count)));
        }
        ids
    }

    pub fn resolve(&self) -> Resolved {
        let of_modules: Vec<Resolved> = self.modules.par_iter().map(|(build, ids)| ids.resolve(build)).collect();
        let mut all = Resolved::default();
        for resolved in of_modules {
            all.sites.extend(resolved.sites);
            all.frames.extend(resolved.frames);
            all.unreadable.extend(resolved.unreadable);
        }
        all.frames.sort_by_key(|row| (row.frame, row.inlined));
        all.unreadable.dedup();
        all
    }
}

/// The return address may already belong to the next line.
fn in_call(return_address: u64) -> u64 {
    return_address.saturating_sub(1)
}

impl InModule {
    fn resolve(&self, build: &Build) -> Resolved {
        let module = build.path;
        let addresses = self.sites.keys().copied().map(in_call).chain(self.frames.keys().map(|key| key.0));
        let sources = symbols::resolve(build, self.pid, addresses);
        let unknown = [Source::default()];
        let at = |address: u64| {
            let found = sources.as_ref().and_then(|sources| sources.get(&address));
            found.filter(|found| !found.is_empty()).map_or(&unknown[..], Vec::as_slice)
        };
        let is_library = is_installed_file(module.0) || is_runtime_library(module.0);
        let is_own = |source: &&Source| source.file.is_none_or(|file| !is_installed_file(file.0));

        let mut resolved = Resolved::default();
        for (&offset, &site) in &self.sites {
            let sources = at(in_call(offset));
            let Source { function, file, line } = *sources.iter().rfind(is_own).unwrap_or(&sources[0]);
            resolved.sites.push(Site { site, module, offset, symbol: function, file, line });
        }
        for (&(offset, is_exact, caller), &frame) in &self.frames {
            let sources = if is_exact { at(offset) } else { &at(offset)[..1] };
            resolved.frames.extend(sources.iter().zip(0..).map(|(source, inlined)| NativeFrame {
                frame,
                caller,
                inlined,
                module,
                offset,
                function: source.function,
                file: source.file,
                line: source.line.filter(|_| is_exact),
                is_library: is_library || !is_own(&source),
            }));
        }
        resolved.unreadable.extend((sources.is_none() && !is_library && !self.frames.is_empty()).then_some(module));
        resolved
    }
}
