package httpapi

func (v *victim) execProbes() []probe { return nil }
