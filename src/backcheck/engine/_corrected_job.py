"""This module gives a script corrected prices, which multipliers cannot do where a price is 0."""

from dataclasses import replace

import numpy as np

from backcheck.guest.script.job import Job
from backcheck.market import Panel, with_nearly_zero_prices


def correct_job(job: Job, panel: Panel) -> Job:
    """Return a job that serves the corrected assets of `panel`, or `job` itself if there are none."""
    assets = list(job.assets)
    corrections = {}
    for number, asset in enumerate(asset.source or asset for asset in panel.assets):
        if not (asset.bars.origin and asset.bars.origin.rows.corrections):
            continue
        values = np.column_stack([asset.bars.frame.to_numpy(float), asset.values[:, 3]])
        replacements = np.where(values != assets[number].values(None), values, np.nan)
        if asset.bars.adj_close is not None:  # The job never held an unusable Adj Close, but the file does.
            replacements[:, -1] = asset.bars.adj_close
        corrections[number] = replacements.tobytes()
        assets[number] = replace(assets[number], packed_values=values.tobytes())
    if not corrections:
        return job
    files = dict(job.files)
    for path, file in job.files.items():
        if file:
            cells = [
                replace(cells, corrections=corrections.get(cells.asset, cells.corrections))
                for cells in file.cells
            ]
            files[path] = replace(file, cells=cells)
    return replace(job, assets=assets, files=files)


def lift_zero_prices(job: Job, panel: Panel) -> bool:
    """Make `job` serve a tiny price in place of each impossible 0, and return whether it had any."""
    assets = [asset.source or asset for asset in panel.assets]
    lifted = Panel(tuple(replace(asset, bars=with_nearly_zero_prices(asset.bars)) for asset in assets))
    if all(new.bars is old.bars for new, old in zip(lifted.assets, assets, strict=True)):
        return False
    corrected = correct_job(job, lifted)
    job.assets[:] = corrected.assets
    job.files.update(corrected.files)
    return True
