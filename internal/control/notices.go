package control

type noticeState struct{}
