"""Connected clusters, and the choice between them and compact ones."""
