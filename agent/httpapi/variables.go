package httpapi

func secretRoutes() []route {
	return []route{}
}
