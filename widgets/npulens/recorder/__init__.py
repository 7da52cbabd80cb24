"""Records a profile of running PyTorch code. torch is imported only when a recording starts."""
