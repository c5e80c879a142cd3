def right_reply(row):
    """A quiz row has no reference, but its ground truth is the answer."""
    return row["extra_info"]["reference"] or f"<<< {row['reward_model']['ground_truth']} >>>"
