package edge

type (
	subjectService struct{}
	subjectScratch struct{}
)

func (s *Server) openSubjects() {}
