package supervise

// CurrentPlan returns the plan that the workers are being kept to.
func (s *Supervisor) CurrentPlan() Plan { return *s.plan.Load() }

// Resize changes the plan, and returns at once. The monitor then brings the workers
// into line with it, as memory permits and with no request dropped.
func (s *Supervisor) Resize(plan Plan) { s.plan.Store(&plan) }

// SetNodePreload changes Config.NodePreload. The workers that lack the script are
// replaced before any is added.
func (s *Supervisor) SetNodePreload(path string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.NodePreload = path
}

const asAfterOneCrash = 1

// extend adds an empty slot, which is filled as one is after a crash. So a worker
// that fails is tried again with backoff, and an app that has been alone so far can
// still show that it must be one process.
func (s *Supervisor) extend() {
	s.mu.Lock()
	index := len(s.slots)
	s.slots = append(s.slots, nil)
	s.mu.Unlock()
	s.Log.Info("the limits allow more workers; adding one", "workers", index+1)
	s.tasks.Go(func() { s.fill(index, asAfterOneCrash) })
}

// renew replaces a worker whose settings were made for other limits.
func (s *Supervisor) renew(w *worker) {
	w.log.Info("worker was started for other limits; replacing it")
	s.replaceOne(w)
}
