package api

func (s *server) purgeRoutes() {}
