package httpapi

func (v *victim) deploymentProbes() []probe { return nil }
