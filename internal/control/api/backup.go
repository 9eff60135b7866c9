package api

func (s *server) backupRoutes() {}
