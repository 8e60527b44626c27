package httpapi

func execRoutes() []route {
	return []route{}
}
