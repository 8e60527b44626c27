package server

func (t *term) keepKeyring() {}
