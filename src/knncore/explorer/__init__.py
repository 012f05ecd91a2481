"""The interactive bias-variance explorer, run by ``knncore-explore``. Needs the ``explorer`` extra.

The page sends a query string, which is also its URL. `settings` reads it, `experiment` fits and
scores, `figures` and `panels` show the result, and `app` sends it back.
"""
