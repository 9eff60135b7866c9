package api

func (s *server) orderRoutes() {}
