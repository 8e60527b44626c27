package state

import "drover/internal/model"

type services struct{}

func emptyServices() services { return services{} }

func (x *services) freeze() services { return *x }

func (db *db) indexServices(was, now *model.Allocation) {}
