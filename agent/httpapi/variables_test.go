package httpapi

func (v *victim) secretProbes() []probe { return nil }
