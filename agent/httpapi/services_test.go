package httpapi

func (v *victim) serviceProbes() []probe { return nil }
