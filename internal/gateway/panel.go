package gateway

const panelPath = "/computers/"

func (g *Gateway) panelRoutes() routes { return routes{} }
