"""What a comparison leaves behind: results, cards, reports and guards."""
