package state

import "reflect"

var deploymentCommands = map[byte]reflect.Type{}

type deployments struct{}

func emptyDeployments() deployments { return deployments{} }

func (x *deployments) freeze() deployments { return *x }

func (x *deployments) save(w *rowWriter) {}

func (l *loader) deployment() error { return nil }

func (db *db) settleDeployments() {}
