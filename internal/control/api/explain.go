package api

func (s *server) explainRoutes() {}
