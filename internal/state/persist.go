package state

import (
	"bufio"
	"io"
	"iter"

	"drover/internal/model"
	"drover/internal/pack"
)

// A stored snapshot is a header frame, then rows, then endMark. A row is one byte
// (its Table, or versionMark) and a frame. Each job version is stored once, before
// the first row that refers to it.
const (
	snapshotFormat = 1
	versionMark    = 0xfe
	endMark        = 0xff
)

type header struct {
	Format  int
	Index   uint64
	Time    model.Time
	Cluster Cluster
	Changed []uint64 // by Table
}

// Job versions are referred to by their ModifyIndex, which no two share.
type jobRow struct {
	Versions []uint64
	Record   *JobRecord
}

type allocRow struct {
	_struct struct{} `codec:",toarray"` //nolint:unused // read by the codec

	Version uint64
	Group   string
	Alloc   *model.Allocation
}

type rowWriter struct {
	out      *bufio.Writer
	err      error
	versions map[uint64]bool
}

func writeRow[T any](w *rowWriter, mark byte, row *T) {
	if w.err == nil {
		w.err = w.out.WriteByte(mark)
	}
	if w.err == nil {
		w.err = pack.WriteFrame(w.out, row)
	}
}

func writeTable[T any](w *rowWriter, table Table, rows iter.Seq[*T]) {
	for row := range rows {
		writeRow(w, byte(table), row)
	}
}

func (w *rowWriter) version(job *model.Job) uint64 {
	if !w.versions[job.ModifyIndex] {
		w.versions[job.ModifyIndex] = true
		writeRow(w, versionMark, job)
	}
	return job.ModifyIndex
}

// Save streams the snapshot to out.
func (s *Snapshot) Save(out io.Writer) error {
	w := &rowWriter{out: bufio.NewWriterSize(out, 1<<16), versions: map[uint64]bool{}}
	w.err = pack.WriteFrame(w.out, &header{snapshotFormat, s.Index, s.Time, s.Cluster, s.changed[:]})
	writeTable(w, Namespaces, s.namespaceNames.all()) // parents first
	writeTable(w, Pools, s.pools.all())
	writeTable(w, Aliases, s.aliases.all())
	writeTable(w, Policies, s.policies.byID.all())
	writeTable(w, Roles, s.roles.byID.all())
	writeTable(w, AuthMethods, s.methods.byID.all())
	writeTable(w, BindingRules, s.bindingRules.all())
	writeTable(w, Tokens, s.tokens.all())
	writeTable(w, OneTimeTokens, s.oneTimeTokens.all())
	writeTable(w, Audit, s.audit.all())
	writeTable(w, JoinTokens, s.joinTokens.all())
	writeTable(w, Credentials, s.credentials.all())
	writeTable(w, Nodes, s.nodes.all())
	for record := range s.jobs.all() {
		row := jobRow{Record: record}
		for _, job := range record.Versions() {
			row.Versions = append(row.Versions, w.version(job))
		}
		writeRow(w, byte(Jobs), &row)
	}
	writeTable(w, Evals, s.evals.byJob.all())
	s.deployments.save(w)
	s.secrets.save(w)
	s.usageLedger.save(w)
	s.operations.save(w)
	for a := range s.AllAllocs() {
		writeRow(w, byte(Allocs), &allocRow{Version: w.version(a.Job), Group: a.Group.Name, Alloc: a})
	}
	if w.err != nil {
		return w.err
	}
	if err := w.out.WriteByte(endMark); err != nil {
		return err
	}
	return w.out.Flush()
}
