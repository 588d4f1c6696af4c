"""Everything that runs a trained model: prediction, occlusion and saliency."""
