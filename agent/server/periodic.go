package server

func (t *term) launchPeriodically() {}
