//! Downloads the subcharts that a chart lacks, as any other chart is downloaded and locked.

use kadenz_object::Problem;

use super::catalog::{Catalog, chart_source};
use super::offer::Offer;
use crate::format::Requirement;
use crate::helm::subcharts::{Missing, Supplier};
use crate::lock::Pin;
use crate::{Error, repository};

pub(super) struct Downloader<'c, 'a> {
    pub catalog: &'c mut Catalog<'a>,
    /// What was downloaded.
    pub pins: Vec<Pin>,
}

impl Supplier for Downloader<'_, '_> {
    fn address_of(&self, repository: &str) -> Result<String, Error> {
        repository::address_of(repository, self.catalog.options)
    }

    fn download(&mut self, missing: &Missing) -> Result<Vec<u8>, Error> {
        let Missing { name, version, repository, .. } = missing;
        if self.catalog.local_only {
            let hint =
                "add --with-dependencies, or run `helm dependency build` in the chart's folder";
            return Err(Problem::new("it needs a download").hint(hint).into());
        }

        // Chart.lock has no digests, so the cache remembers which archive a locked version was.
        let downloads = &self.catalog.options.downloads;
        let record = format!("{} {version}", chart_source(name, Some(repository)));
        let remembered = downloads.cache().record::<Pin>(&record).filter(|_| missing.is_locked);
        if let Some(pin) = remembered.filter(|pin| self.agrees_with_lock(pin))
            && let Some(archive) = downloads.cached(&pin.digest, &record)
        {
            self.pins.push(pin);
            return Ok(archive.bytes);
        }

        let wanted = Requirement::named(version, "").as_range();
        let listing = self.catalog.charts(name, Some(repository), &wanted)??;
        let newest = self.catalog.choose(&listing, &wanted)?.into_iter().max_by_key(Offer::rank);
        let offer = newest.ok_or_else(|| Problem::new("it has no versions"))?;
        let archive = self.catalog.archive(&offer)?;
        let pin = Pin { digest: archive.digest, ..offer.pin };
        downloads.cache().keep_record(&record, &pin);
        self.pins.push(pin);
        Ok(archive.bytes)
    }
}

impl Downloader<'_, '_> {
    fn agrees_with_lock(&self, pin: &Pin) -> bool {
        self.catalog.binding_lock().is_none_or(|lock| lock.verify(pin).is_ok())
    }
}
