"""One function for each job. The command, the server and the estimators call these, and decide nothing."""
