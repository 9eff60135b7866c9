package api

func (s *server) certificateRoutes() {}
