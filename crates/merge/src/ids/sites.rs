//! Gives call sites their functions, files and lines.

use std::collections::BTreeMap;
use std::os::unix::fs::MetadataExt;

use addr2line::Loader;
use perfmpi_dataset::Name;
use perfmpi_dataset::tables::Site;
use perfmpi_format::records::Module;

/// A module's path, size and time of change.
type Build = (Name, u64, i64);

#[derive(Default)]
pub struct SiteTable {
    modules: BTreeMap<Build, BTreeMap<u64, u32>>,
    count: u32,
}

impl SiteTable {
    pub fn id(&mut self, module: &Module, offset: u64) -> u32 {
        let sites = self.modules.entry((Name::new(&module.path), module.size, module.modified_unix_s)).or_default();
        *sites.entry(offset).or_insert_with(|| {
            self.count += 1;
            self.count - 1
        })
    }

    pub fn resolve(&self) -> impl Iterator<Item = Site> {
        self.modules.iter().flat_map(|(&(module, size, modified), sites)| {
            // A module that has been rebuilt since would give wrong lines.
            let unchanged = std::fs::metadata(module.0)
                .is_ok_and(|now| now.is_file() && (now.len(), now.mtime()) == (size, modified));
            let loader = unchanged.then(|| Loader::new(module.0).ok()).flatten();
            sites.iter().map(move |(&offset, &site)| {
                let site = Site { site, module, offset, ..Site::default() };
                loader.as_ref().map_or(site, |loader| describe(loader, site))
            })
        })
    }
}

fn describe(loader: &Loader, site: Site) -> Site {
    // The return address may already belong to the next line.
    let address = site.offset.saturating_sub(1);
    let frame = loader.find_frames(address).ok().and_then(|mut frames| frames.next().ok()?);
    let from_debug_info = frame.as_ref().and_then(|frame| frame.function.as_ref()?.demangle().ok());
    let symbol = from_debug_info.or_else(|| Some(addr2line::demangle_auto(loader.find_symbol(address)?.into(), None)));
    let location = frame.as_ref().and_then(|frame| frame.location.as_ref());
    Site {
        symbol: symbol.as_deref().map(Name::new),
        file: location.and_then(|location| location.file).map(Name::new),
        line: location.and_then(|location| location.line),
        ..site
    }
}
