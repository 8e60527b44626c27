package state

import "reflect"

var secretCommands = map[byte]reflect.Type{}

type secrets struct{}

func emptySecrets() secrets { return secrets{} }

func (x *secrets) freeze() secrets { return *x }

func (x *secrets) save(w *rowWriter) {}

func (l *loader) variable() error { return nil }

func (l *loader) rootKey() error { return nil }
