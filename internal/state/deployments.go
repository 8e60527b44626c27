package state

import (
	"iter"
	"math"
	"slices"

	"drover/internal/model"
)

type deployments struct {
	deploymentIDs  index[model.ID, model.Deployment]
	deploymentAges index[ageKey, model.Deployment]
	jobDeployments index[versionKey, model.Deployment]
}

// versionKey names a version of the job with that CreateIndex. Each has one deployment at most.
type versionKey struct{ job, version uint64 }

func emptyDeployments() deployments {
	return deployments{
		deploymentIDs: newIndex(byID[model.Deployment]),
		deploymentAges: newIndex(func(a, b entry[ageKey, model.Deployment]) bool {
			return a.key.index < b.key.index || a.key.index == b.key.index && a.key.id.Less(b.key.id)
		}),
		jobDeployments: newIndex(func(a, b entry[versionKey, model.Deployment]) bool {
			return a.key.job < b.key.job || a.key.job == b.key.job && a.key.version > b.key.version
		}),
	}
}

func (x *deployments) freeze() deployments {
	return deployments{x.deploymentIDs.freeze(), x.deploymentAges.freeze(), x.jobDeployments.freeze()}
}

func (x *deployments) save(w *rowWriter) { writeTable(w, Deployments, x.deploymentIDs.all()) }

func (l *loader) deployment() error {
	return readRow(l, func(d *model.Deployment) { l.indexDeployment(d, d) })
}

// Deployment finds a deployment.
func (s *Snapshot) Deployment(id model.ID) *model.Deployment { return s.deploymentIDs.get(id) }

// Deployments lists deployments by ID.
func (s *Snapshot) Deployments(from model.ID) iter.Seq[*model.Deployment] {
	return s.deploymentIDs.from(from, nil)
}

// DeploymentsByAge lists deployments by CreateIndex and then ID, forwards or backwards.
func (s *Snapshot) DeploymentsByAge(fromIndex uint64, from model.ID, reverse bool) iter.Seq[*model.Deployment] {
	if reverse {
		return s.deploymentAges.downFrom(ageKey{fromIndex, from})
	}
	return s.deploymentAges.from(ageKey{fromIndex, from}, nil)
}

// DeploymentOf finds the deployment of one version of a job.
func (s *Snapshot) DeploymentOf(version *model.Job) *model.Deployment {
	return s.jobDeployments.get(versionKey{version.CreateIndex, version.Version})
}

// JobDeployments lists the deployments of all versions of a job, newest first.
func (s *Snapshot) JobDeployments(job *model.Job) iter.Seq[*model.Deployment] {
	return s.jobDeployments.from(versionKey{job.CreateIndex, math.MaxUint64}, func(k versionKey) bool { return k.job == job.CreateIndex })
}

func (db *db) putDeployment(was, now *model.Deployment) {
	if now != nil {
		now.ModifyIndex, now.ModifyTime = db.Index, db.Time
	}
	row := note(db, Deployments, &db.changes.Deployments, was, now)
	db.editJob(row.Job, row.JobIndex) // for those who watch the job
	db.indexDeployment(row, now)
}

func (db *db) indexDeployment(row, now *model.Deployment) {
	db.deploymentIDs.set(row.ID, now)
	db.deploymentAges.set(ageKey{row.CreateIndex, row.ID}, now)
	db.jobDeployments.set(versionKey{row.JobIndex, row.JobVersion}, now)
}

// editDeployment returns this entry's own copy of a deployment.
func (db *db) editDeployment(id model.ID) *model.Deployment {
	was := db.Deployment(id)
	if was.ModifyIndex == db.Index {
		return was
	}
	now := *was
	now.Groups = slices.Clone(was.Groups)
	for i := range now.Groups {
		now.Groups[i].Canaries = slices.Clip(now.Groups[i].Canaries)
	}
	db.putDeployment(was, &now)
	return &now
}

func (db *db) startDeployment(d *model.Deployment, job *model.Job) {
	d.Job, d.JobIndex, d.JobVersion, d.JobModifyIndex = job.JobKey, job.CreateIndex, job.Version, job.ModifyIndex
	d.CreateIndex, d.CreateTime = db.Index, db.Time
	db.putDeployment(nil, d)
}

// judgeOf returns the deployment that an allocation joins on taking a version of a group, or zero.
func (db *db) judgeOf(version *model.Job, group string) model.ID {
	if d := db.DeploymentOf(version); d.Active() && d.Group(group) != nil {
		return d.ID
	}
	return model.ID{}
}
