"""The baselines that read the bars. Each file's text is an answer, once its imports are written out in it."""
