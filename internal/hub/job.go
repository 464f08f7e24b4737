package hub

import "net/http"

// jobRoutes adds the job queue's API.
func (s *Server) jobRoutes(*http.ServeMux) {}
