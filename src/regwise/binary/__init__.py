"""Reading cubins and fatbins as bytes, with no outside tool."""
