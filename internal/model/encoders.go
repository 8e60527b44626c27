package model

import "reflect"

// Jobs, and what a plan holds, have generated encoders: see pack.AppendGenerated.
//
//go:generate go tool msgp -file . -o encoders_gen.go -io=false -tests=false

//msgp:tag codec
//msgp:pointer
//msgp:unmarshal ignore regex:.*
//msgp:tuple Hardware
//msgp:replace fs.FileMode with:uint32
//msgp:ignore regex:^(Alloc(ation|Update)|Drain.*|Node.*|Variable.*|Task(State|Event|Phase)|GPU|GPUDriver.*)$
//msgp:ignore Claim Driver EventType Gang HostVolume Instance KeyState PackedTasks PortRange RootKey Usage

// IsZero lets the encoder leave it out.
func (n *Network) IsZero() bool { return reflect.ValueOf(n).Elem().IsZero() }

// IsZero lets the encoder leave it out.
func (r *Reschedule) IsZero() bool { return *r == Reschedule{} }

// IsZero lets the encoder leave it out.
func (r *Rollout) IsZero() bool { return *r == Rollout{} }

// IsZero lets the encoder leave it out.
func (d *Disconnect) IsZero() bool { return *d == Disconnect{} }
