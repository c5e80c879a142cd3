"""Puts corrected prices into a job, the data that is sent into the sandbox to run a script.

A corrected price is an estimate that replaces an impossible price in the user's file. Altered prices normally
reach a script as multipliers of the original prices. But no multiplier can turn a wrong price of 0 into the
right price, so corrections overwrite the job's prices instead. A panel holds the bars of all assets.
"""

from dataclasses import replace

import numpy as np

from backcheck.guest.script.job import Job
from backcheck.market import Panel, with_nearly_zero_prices


def correct_job(job: Job, panel: Panel) -> Job:
    """Return a copy of `job` with the corrected prices of `panel`, or `job` itself if none was corrected.

    `panel` has the same assets as the job, in the same order.
    """
    assets = list(job.assets)
    corrections = {}
    # Weekly or monthly bars have a `source`: the daily bars that the job really holds.
    for index, asset in enumerate(asset.source or asset for asset in panel.assets):
        if not (asset.bars.origin and asset.bars.origin.rows.corrections):
            continue
        # The columns are open, high, low, close, volume and Adj Close.
        values = np.column_stack([asset.bars.frame.to_numpy(float), asset.values[:, 3]])
        # These overwrite cells of the script's price file. NaN leaves a cell as it is.
        replacements = np.where(values != assets[index].values(None), values, np.nan)
        # If the file's Adj Close was unusable, the job's values differ from the file's. The comparison above
        # would then miss some cells. So the whole column is replaced.
        if asset.bars.adj_close is not None:
            replacements[:, -1] = asset.bars.adj_close
        corrections[index] = replacements.tobytes()
        assets[index] = replace(assets[index], packed_values=values.tobytes())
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
    """Replace each impossible price of 0 in `job` with a tiny price. Return whether there was any."""
    assets = [asset.source or asset for asset in panel.assets]
    lifted = Panel(tuple(replace(asset, bars=with_nearly_zero_prices(asset.bars)) for asset in assets))
    if all(new.bars is old.bars for new, old in zip(lifted.assets, assets, strict=True)):
        return False
    corrected = correct_job(job, lifted)
    job.assets[:] = corrected.assets
    job.files.update(corrected.files)
    return True
